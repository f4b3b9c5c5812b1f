#include "control.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <iterator>

namespace standin {
namespace {

[[noreturn]] void give_up(const char* why) {
    fprintf(stderr, "CANN stand-in: %s\n", why);
    _exit(70);
}

int open_in_folder(const char* name, int flags) {
    static const char* variable = getenv("CANN_STANDIN_FOLDER");
    if (!variable) give_up("CANN_STANDIN_FOLDER is not set; give the process StandIn.env");
    static const std::string* folder = new std::string(variable);
    int file = open((*folder + "/" + name).c_str(), flags | O_CLOEXEC);
    if (file < 0) give_up("CANN_STANDIN_FOLDER is not the folder of a StandIn");
    return file;
}

int control_file() {
    static int file = open_in_folder("control", O_RDWR);
    return file;
}

bool count_down(Shared& left) {
    for (int64_t seen = left; seen > 0;)
        if (left.compare_exchange_weak(seen, seen - 1)) return true;
    return false;
}

Family family_of(const std::string& name) {
    static const std::pair<const char*, Family> prefixes[] = {
        {"Ascend950", F950},    {"Ascend910_95", F950},       {"Ascend910_93", A3},
        {"Ascend910B1", A2},    {"Ascend910B2", A2},          {"Ascend910B3", A2},
        {"Ascend910B4", A2},    {"Ascend910A", F910},         {"Ascend910Pro", F910},
        {"Ascend310P", F310P},  {"Ascend910PremiumA", F910},  {"Ascend310B", F310B}};
    for (auto [prefix, found] : prefixes)
        if (name.rfind(prefix, 0) == 0) return found;
    return name == "Ascend910B" ? F910 : UNLISTED;
}

}  // namespace

Control& control() {
    static Control* mapped = [] {
        if (lseek(control_file(), 0, SEEK_END) != sizeof(Control)) give_up("control.h and control.py disagree");
        return static_cast<Control*>(
            mmap(nullptr, sizeof(Control), PROT_READ | PROT_WRITE, MAP_SHARED, control_file(), 0));
    }();
    return *mapped;
}

Census& census() {
    static Census* mine = [] {
        Census& slot = control().processes[control().processes_seen++ % std::size(control().processes)];
        for (Shared& count : slot.live) count = 0;
        slot.hanging = 0;
        slot.pid = getpid();
        return &slot;
    }();
    return *mine;
}

Family family() {
    static Family found = family_of(control().soc_name);
    return found;
}

bool version_before(int major, int minor) {
    std::pair<int, int> version{0, 0};
    sscanf(control().version, "%d.%d", &version.first, &version.second);
    return version < std::pair(major, minor);
}

// The file lock keeps other processes out; the runtime's mutex keeps out other threads.
Shared& call_counter(const char* function) {
    flock(control_file(), LOCK_EX);
    for (Counter& counter : control().counters) {
        if (!counter.name[0]) snprintf(counter.name, sizeof counter.name, "%s", function);
        if (strcmp(counter.name, function) != 0) continue;
        flock(control_file(), LOCK_UN);
        return counter.calls;
    }
    give_up("there are more functions than counters");
}

std::optional<int> take_injection(const char* name, int physical_device) {
    for (int64_t i = 0, used = control().injections_used; i < used; ++i) {
        Injection& injection = control().injections[i];
        if (injection.times <= 0 || strcmp(injection.name, name) != 0) continue;
        if (injection.device >= 0 && injection.device != physical_device) continue;
        if (!count_down(injection.skip) && count_down(injection.times)) return int(injection.status);
    }
    return std::nullopt;
}

void record_violation(const std::string& text) {
    static int file = open_in_folder("violations", O_WRONLY | O_APPEND);
    std::string line = text + "\n";
    if (write(file, line.data(), line.size()) < 0) give_up("cannot record a violation");
}

}  // namespace standin
