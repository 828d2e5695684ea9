// A small bank with one bug for each static rule. From this folder:
//
//     coretrace analyze accounts.cpp ledger.cpp

#include <map>
#include <mutex>
#include <string>
#include <vector>

struct Entry {
    virtual ~Entry() = default;
    virtual long amount() const = 0;
};

class Ledger {
public:
    void record(std::string line);
    void audit();
    std::string last_line();

private:
    std::mutex mutex;
    std::vector<std::string> lines;
};

class Accounts {
public:
    void deposit(const std::string &owner, const Entry &entry);
    bool withdraw(const std::string &owner, long amount);
    long balance(std::string owner);

private:
    std::mutex mutex;
    std::map<std::string, long> balances;
};

extern Ledger ledger;
extern Accounts accounts;
