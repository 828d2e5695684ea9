// A user of a header-only library that is full of locks. It is only analyzed, never run.
#include <spdlog/async.h>
#include <spdlog/sinks/rotating_file_sink.h>
#include <spdlog/spdlog.h>

int main(int argc, char **argv) {
    auto log = spdlog::rotating_logger_mt<spdlog::async_factory>("main", "main.log", 1 << 20, 3);
    for (int i = 0; i < argc; i++) log->info("argument {} is '{}'", i, argv[i]);
    spdlog::shutdown();
}
