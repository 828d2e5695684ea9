#include "bank.h"

Accounts accounts;

struct Cheque : Entry {
    long amount() const { return cents; }
    long cents;
    std::string payer;
};

void Accounts::deposit(const std::string &owner, const Entry &entry) {
    std::lock_guard<std::mutex> guard(mutex);
    balances[owner] += entry.amount();
    ledger.record("from " + dynamic_cast<const Cheque *>(&entry)->payer);
}

bool Accounts::withdraw(const std::string &owner, long amount) {
    mutex.lock();
    if (balances[owner] < amount) return false;
    balances[owner] -= amount;
    mutex.unlock();
    return true;
}

long Accounts::balance(std::string owner) {
    std::lock_guard<std::mutex> guard(mutex);
    return balances[owner];
}

void pay(const std::string &owner, const Entry &wage) { accounts.deposit(owner, wage); }
