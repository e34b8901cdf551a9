// A language model, reached through its vendor's SDK in a Python process. Only that process reads
// the key.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "optimizer/child.h"

namespace pavo::optimizer {

struct ModelOptions {
  std::string name;  ///< "openai:NAME" or "anthropic:NAME".
  std::string url;   ///< Empty for the SDK's own.
  /// More fields for each request. A value that is not JSON is sent as a string.
  std::map<std::string, std::string> fields;
};

struct Message {
  bool is_models = false;
  std::string text;
};

struct Reply {
  enum class Kind : uint8_t {
    Text,
    Truncated,
    Refused,
    Overflow,  ///< The request does not fit the model's context.
    Busy,      ///< Still rate-limited, overloaded or too slow after the SDK's retries.
    Failed,    ///< Trying again would not help.
  };
  Kind kind = Kind::Failed;
  std::string text;    ///< Or the reason.
  int64_t tokens = 0;  ///< Read and written.
};

class Model {
 public:
  /// Throws a UserError if the SDK or a key is missing. Nothing is sent yet.
  explicit Model(const ModelOptions& options);

  Reply ask(const std::string& system, const std::vector<Message>& messages, int64_t most_tokens,
            double seconds);

 private:
  Child bridge_;
};

}  // namespace pavo::optimizer
