// Reads the sizes of a model from its `config.json`.
#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "runtime/errors.h"
#include "syntax/lexer.h"
#include "training/cluster/files.h"

namespace pavo::cluster {
namespace {

/// A key with one of these marks an architecture whose costs differ.
constexpr std::array unmodelled_words = {"expert", "kv_lora", "linear_num", "mamba", "ssm_"};
constexpr std::array ungated_types = {"gpt_neox", "nemotron", "phi", "starcoder2"};

class Reader {
 public:
  Reader(const std::string& path, const std::string& contents)
      : file_(syntax::make_source(path, contents)) {
    try {
      config_ = nlohmann::json::parse(file_->text);
    } catch (const nlohmann::json::parse_error& error) {
      runtime::refuse("this is not JSON", {}, span_at(std::max<size_t>(error.byte, 1) - 1));
    } catch (const nlohmann::json::out_of_range&) {
      runtime::refuse("this has a number that is too large", {}, span_at(0));
    }
    if (!config_.is_object()) runtime::refuse("this is not a model's config.json", {}, span_at(0));
    if (has("text_config") && config_["text_config"].is_object())
      config_.update(nlohmann::json(config_["text_config"]));
  }

  Model read() {
    for (const auto& [key, value] : config_.items()) {
      const auto marks = [&key = key](const char* word) {
        return key.find(word) != std::string::npos;
      };
      if (!value.is_null() && value != 0 && std::ranges::any_of(unmodelled_words, marks)) {
        runtime::refuse(text("the planner has no costs for a model with `{}`", key),
                        "it knows dense decoders with ordinary attention", span_of(key.c_str()));
      }
    }
    Model model{.layers = size("num_hidden_layers", 1024),
                .hidden = size("hidden_size"),
                .intermediate = size("intermediate_size"),
                .heads = size("num_attention_heads")};
    model.kv_heads = has("num_key_value_heads") ? size("num_key_value_heads") : model.heads;
    model.head_size = has("head_dim") ? size("head_dim") : std::max(1, model.hidden / model.heads);
    model.vocabulary = size("vocab_size");
    for (const char* type : ungated_types) model.is_gated &= config_["model_type"] != type;
    model.ties_embeddings = config_["tie_word_embeddings"] == true;
    return model;
  }

 private:
  bool has(const char* key) const { return config_.contains(key) && !config_[key].is_null(); }

  int size(const char* key, int most = 1 << 24) const {
    if (!has(key)) runtime::refuse(text("this config lacks `{}`", key), {}, span_at(0));
    const nlohmann::json& value = config_[key];
    if (!value.is_number_integer() || value < 1 || value > most)
      runtime::refuse(text("`{}` must be a whole number from 1 to {}", key, most), {},
                      span_of(key));
    return value;
  }

  Span span_of(const char* key) const { return span_at(file_->text.find(text("\"{}\"", key))); }

  Span span_at(size_t offset) const {
    const std::string_view before = std::string_view(file_->text).substr(0, offset);
    const auto line = static_cast<int>(std::ranges::count(before, '\n')) + 1;
    return {file_, line, static_cast<int>(before.size() - before.rfind('\n')), 1};
  }

  std::shared_ptr<const SourceFile> file_;
  nlohmann::json config_;
};

}  // namespace

Model parse_model(const std::string& path, const std::string& contents) {
  return Reader(path, contents).read();
}

}  // namespace pavo::cluster
