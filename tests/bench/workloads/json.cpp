// JSON for Modern C++ and the standard containers: templates, and many short-lived blocks.
#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include <nlohmann/json.hpp>

namespace {

constexpr int customer_count = 20000;
constexpr int rounds = 8;

std::string make_document() {
    nlohmann::json customers;
    for (int id = 0; id < customer_count; id++) {
        customers.push_back({
            {"id", id},
            {"name", "customer number " + std::to_string(id * 7919 % 5003)},
            {"tags", {1.5, id % 7, "x"}},
        });
    }
    return customers.dump();
}

// Indexes the customers both ways, and folds both indexes into `digest`.
std::uint64_t index_customers(const std::string &document, std::uint64_t digest) {
    std::map<std::string, std::vector<int>> ids_by_name;
    std::unordered_map<int, std::string> name_by_id;
    for (const auto &customer : nlohmann::json::parse(document)) {
        ids_by_name[customer.at("name")].push_back(customer.at("id"));
        name_by_id[customer.at("id")] = customer.at("name");
    }

    std::vector<std::string> names;
    for (const auto &[id, name] : name_by_id)
        names.push_back(name);
    std::sort(names.begin(), names.end());

    for (const auto &name : names)
        digest = digest * 31 + name.back();
    for (const auto &[name, ids] : ids_by_name)
        digest = digest * 31 + ids.size() + ids.back();
    return digest;
}

} // namespace

int main() {
    const std::string document = make_document();
    std::uint64_t digest = 0;
    for (int round = 0; round < rounds; round++)
        digest = index_customers(document, digest);
    std::printf("%zu bytes, digest %016jx\n", document.size(), std::uintmax_t{digest});
}
