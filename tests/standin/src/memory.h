// Device and pinned memory, and the record of which queued work touches which bytes.
#pragma once
#include <vector>

#include "streams.h"

namespace standin {

constexpr int GARBAGE = 0xA7;

// The bytes of a view's elements: `width` bytes at each step through the axes.
struct Footprint {
    uintptr_t start = 0;
    size_t width = 0;
    std::vector<std::pair<int64_t, int64_t>> axes = {};  // (count above 1, stride in bytes)

    uintptr_t end() const;
    bool overlaps(const Footprint& other) const;
    bool operator==(const Footprint& other) const {
        return start == other.start && width == other.width && axes == other.axes;
    }
};

struct Access {
    StreamPtr stream;
    uint64_t task;
    Footprint footprint;
    bool writes;
};

struct Block {
    Context* context;
    uintptr_t address;
    size_t size;
    bool pinned;
    std::shared_ptr<char> bytes;  // null once freed; queued work keeps its own reference
    std::vector<Access> accesses;

    std::shared_ptr<char> at(uintptr_t inside) const { return {bytes, bytes.get() + (inside - address)}; }
};

// The block around an address, freed or not; null for ordinary host memory.
Block* block_at(uintptr_t address);
// Rejects the call unless the range lies in one live device allocation.
Block& device_block(uintptr_t address, size_t size, const std::string& what);
void check_bounds(const Block& block, uintptr_t address, size_t size, const std::string& what);

// Checks and records an access by the task that is submitted to `stream` next.
void queue_access(Block& block, const StreamPtr& stream, const Footprint& footprint, bool writes);
// Checks an access that happens now, and waits for no stream.
void immediate_access(Block& block, const Footprint& footprint, bool writes);

}  // namespace standin
