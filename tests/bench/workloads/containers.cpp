// The node-based standard containers: a cache, an index and a graph search that chase pointers.
#include <cstdint>
#include <cstdio>
#include <list>
#include <map>
#include <random>
#include <set>
#include <string>
#include <unordered_map>
#include <utility>

namespace {

constexpr unsigned page_count = 40000;
constexpr std::size_t cache_capacity = 8000;
constexpr int request_count = 400000;
constexpr int searches = 4;

// Keeps the pages that were used last.
class Cache {
  public:
    const std::string &fetch(const std::string &path) {
        if (const auto found = by_path_.find(path); found != by_path_.end()) {
            pages_.splice(pages_.begin(), pages_, found->second);
            return found->second->body;
        }
        if (pages_.size() == cache_capacity) {
            by_path_.erase(pages_.back().path);
            pages_.pop_back();
        }
        pages_.push_front({path, "<h1>" + path + "</h1>"});
        by_path_.emplace(path, pages_.begin());
        return pages_.front().body;
    }

  private:
    struct Page {
        std::string path, body;
    };
    std::list<Page> pages_;
    std::unordered_map<std::string, std::list<Page>::iterator> by_path_;
};

// For each page, the pages that were asked for next, and the delay before each.
using Links = std::unordered_map<unsigned, std::map<unsigned, unsigned>>;

// Dijkstra's algorithm. Returns the sum of the distances.
std::uint64_t search(const Links &links, unsigned start) {
    std::map<unsigned, unsigned> distances{{start, 0}};
    std::set<std::pair<unsigned, unsigned>> frontier{{0, start}};
    std::uint64_t sum = 0;
    while (!frontier.empty()) {
        const auto [distance, page] = *frontier.begin();
        frontier.erase(frontier.begin());
        sum += distance;
        const auto outgoing = links.find(page);
        if (outgoing == links.end())
            continue;
        for (const auto &[next, delay] : outgoing->second) {
            const auto [known, is_new] = distances.try_emplace(next, distance + delay);
            if (is_new || distance + delay < known->second) {
                frontier.erase({known->second, next});
                known->second = distance + delay;
                frontier.emplace(known->second, next);
            }
        }
    }
    return sum;
}

} // namespace

int main() {
    std::minstd_rand random;
    Cache cache;
    std::map<std::string, std::size_t> bytes_by_path;
    Links links;
    unsigned previous = 0;
    for (int request = 0; request < request_count; request++) {
        // A draw below another draw favours a few pages, as visitors do.
        const unsigned limit = 1 + random() % page_count;
        const unsigned page = random() % limit;
        const std::string path = "/articles/" + std::to_string(page * 7919 % page_count) + ".html";
        bytes_by_path[path] += cache.fetch(path).size();
        if (request % 4 == 0)
            links[previous][page] = 1 + random() % 100;
        previous = page;
    }

    std::list<std::pair<std::size_t, std::string>> ranking;
    for (const auto &[path, bytes] : bytes_by_path)
        ranking.emplace_back(bytes, path);
    ranking.sort();

    std::uint64_t digest = 0;
    for (const auto &[bytes, path] : ranking)
        digest = digest * 31 + bytes + path.size();
    for (int start = 0; start < searches; start++)
        digest = digest * 31 + search(links, start);
    std::printf("%zu pages, digest %016jx\n", ranking.size(), std::uintmax_t{digest});
}
