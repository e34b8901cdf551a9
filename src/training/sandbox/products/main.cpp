// `pavo-sandbox`: the small processes that serve sandboxes. Only pavo.train.Sandbox starts them.

#include <cstdio>
#include <string>
#include <vector>

#include "training/sandbox/isolation/keeper.h"
#include "training/sandbox/pager/pager.h"

int main(int count, char** values) try {
  using namespace pavo::sandbox;
  const std::vector<std::string> words(values + 1, values + count);
  if (words.size() == 5 && words[0] == "keep") {
    keep({.owner = std::stoi(words[1]),
          .worker = std::stoi(words[2]),
          .memory = std::stoll(words[3]),
          .tasks = std::stoll(words[4])});
    return 0;
  }
  if (words.size() == 4 && words[0] == "page")
    run_pager(std::stoi(words[1]), std::stoi(words[2]), std::stoi(words[3]));
  std::fputs("pavo-sandbox is started by pavo.train.Sandbox, and not by hand\n", stderr);
  return 2;
} catch (const std::exception& error) {
  std::fprintf(stderr, "pavo-sandbox: %s\n", error.what());
  return 1;
}
