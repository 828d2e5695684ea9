//! The annotations of libc++'s containers. It is not installed for every LLVM, so no fixture can use it.

use anyhow::Result;
use coretrace_e2e::terminal::Terminal;

/// Reads past a vector's size on line 21, or past a deque's on line 22.
const PROGRAM: &str = r#"#include <deque>
#include <string>
#include <vector>
int main(int argc, char **argv) {
    std::vector<char> letters;
    std::deque<int> queue;
    std::string text;
    for (unsigned step = 0, state = 1; step < 3000; step++) {
        switch ((state = state * 1103515245 + 12345) >> 16 & 7) {
        case 0: letters.insert(letters.begin(), 3, 'a'), queue.push_front(1); break;
        case 1: letters.resize(state % 700), queue.resize(state % 2500); break;
        case 2: if (!letters.empty()) letters.pop_back(); break;
        case 3: if (!queue.empty()) queue.pop_front(); break;
        case 4: text.assign(letters.begin(), letters.end()), text.append("!"); break;
        default: letters.push_back('b'), queue.push_back(2);
        }
    }
    letters.assign(20, 'c'), letters.resize(13), queue.assign(20, 3), queue.resize(13);
    char bug = argc > 1 ? argv[1][0] : 0;
    volatile int seen;
    seen = letters.data()[12 + (bug == 'v')];
    seen = (&queue[12])[bug == 'd'];
}
"#;

#[test]
fn an_access_past_the_size_is_reported_only_when_asked_for() -> Result<()> {
    let terminal = Terminal::newest()?;
    terminal.write("main.cpp", PROGRAM)?;
    terminal.succeed_silently(
        "coretrace-cxx --instrument -O1 -w -stdlib=libc++ main.cpp
         ./a.out vector; CT_CONTAINER_OVERFLOW=1 ./a.out",
    )?;
    let run = |bug| format!("CT_CONTAINER_OVERFLOW=1 ./a.out {bug}");
    terminal.expect_report(&run("vector"), "container-overflow", "main.cpp:21")?;
    terminal.expect_report(&run("deque"), "container-overflow", "main.cpp:22")
}
