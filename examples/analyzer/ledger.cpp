#include "bank.h"

#include <cstdio>

Ledger ledger;

void Ledger::record(std::string line) {
    std::lock_guard<std::mutex> guard(mutex);
    lines.push_back(std::move(line));
    std::puts(line.c_str());
}

void Ledger::audit() {
    std::lock_guard<std::mutex> guard(mutex);
    lines.push_back(std::to_string(accounts.balance("bank")));
}

std::string Ledger::last_line() {
    std::lock_guard<std::mutex> guard(mutex);
    std::string line = lines.empty() ? "" : lines.back();
    return std::move(line);
}

void close_the_books() { ledger.audit(); }
