// Finds accesses that nothing orders, whether or not they happen to collide in this run.
#include <algorithm>

#include "memory.h"

namespace standin {
namespace {

template <class Visit>
void each_element(const Footprint& footprint, size_t axis, uintptr_t address, Visit& visit) {
    if (axis == footprint.axes.size()) return visit(address);
    auto [count, stride] = footprint.axes[axis];
    for (int64_t i = 0; i < (stride ? count : 1); ++i) each_element(footprint, axis + 1, address + i * stride, visit);
}

void forget_observed(Block& block) {
    auto over = [](const Access& access) { return access.task <= access.stream->observed; };
    block.accesses.erase(std::remove_if(block.accesses.begin(), block.accesses.end(), over), block.accesses.end());
}

std::string describe(const Block& block, const Footprint& footprint) {
    return "bytes " + to_string(footprint.start - block.address) + " to " + to_string(footprint.end() - block.address) +
           " of a " + (block.pinned ? "pinned" : "device") + " allocation of " + to_string(block.size);
}

}  // namespace

uintptr_t Footprint::end() const {
    uintptr_t last = start;
    for (auto [count, stride] : axes) last += (count - 1) * stride;
    return last + width;
}

bool Footprint::overlaps(const Footprint& other) const {
    uintptr_t low = std::max(start, other.start), high = std::min(end(), other.end());
    if (low >= high) return false;
    if (start == other.start || (axes.empty() && other.axes.empty())) return true;
    std::vector<bool> mine(high - low);
    bool shared = false;
    auto mark = [&](uintptr_t at) {
        for (uintptr_t byte = std::max(at, low); byte < std::min(at + width, high); ++byte) mine[byte - low] = true;
    };
    auto probe = [&](uintptr_t at) {
        for (uintptr_t byte = std::max(at, low); byte < std::min(at + other.width, high); ++byte)
            shared |= mine[byte - low];
    };
    each_element(*this, 0, start, mark);
    each_element(other, 0, other.start, probe);
    return shared;
}

void queue_access(Block& block, const StreamPtr& stream, const Footprint& footprint, bool writes) {
    forget_observed(block);
    Access* repeated = nullptr;
    bool conflict = false;
    for (Access& earlier : block.accesses) {
        if (earlier.stream == stream) {
            if (earlier.writes == writes && earlier.footprint == footprint) repeated = &earlier;
        } else if (!conflict && (writes || earlier.writes)) {
            auto awaited = stream->awaited.find(earlier.stream);
            bool ordered = awaited != stream->awaited.end() && awaited->second >= earlier.task;
            conflict = !ordered && footprint.overlaps(earlier.footprint);
        }
    }
    if (conflict)
        violation("stream conflict: no event or synchronise orders two streams' use of " + describe(block, footprint));
    if (repeated) repeated->task = stream->submitted + 1;
    else block.accesses.push_back({stream, stream->submitted + 1, footprint, writes});
}

void immediate_access(Block& block, const Footprint& footprint, bool writes) {
    forget_observed(block);
    for (const Access& queued : block.accesses)
        if ((writes || queued.writes) && footprint.overlaps(queued.footprint))
            return violation("ahead of its stream: unsynchronised work uses " + describe(block, queued.footprint));
}

}  // namespace standin
