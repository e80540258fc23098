// Known uses of new and delete. Built with -shared, it is a plug-in whose `run` does the same.
#include <cstddef>
#include <new>

namespace {
struct alignas(256) Wide {
    char bytes[512];
};
void *volatile sink;
int handled;
} // namespace

void every_form()
{
    delete static_cast<long *>(sink = new long);
    delete[] static_cast<char *>(sink = new char[100]);
    delete[] static_cast<char *>(sink = new (std::nothrow) char[1000]);
    delete static_cast<Wide *>(sink = new Wide);
    delete[] static_cast<Wide *>(sink = new Wide[20]);
}

bool throws_when_out_of_memory()
{
    std::set_new_handler([] {
        handled++;
        std::set_new_handler(nullptr);
    });
    volatile std::size_t vast = std::size_t(1) << 60;
    try {
        sink = new char[vast];
    } catch (const std::bad_alloc &) {
        return handled == 1;
    }
    return false;
}

extern "C" int run(int tries_too_much)
{
    bool is_right = !tries_too_much || throws_when_out_of_memory();
    every_form();
    return !is_right;
}

int main(int argc, char **)
{
    return run(argc > 1);
}
