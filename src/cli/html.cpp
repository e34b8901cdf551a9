#include "cli/html.h"

#include <algorithm>
#include <map>

#include "base/text.h"

namespace pavo::cli {
namespace {

constexpr int lines_round_culprit = 12;
constexpr int lines_round_trail = 2;

constexpr std::string_view head = R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
)";

constexpr std::string_view common_style = R"(
body { font: 15px/1.45 system-ui, sans-serif; margin: 24px; color: #1c2026; background: #fff }
h1 { font-size: 20px } h2 { font-size: 17px; margin: 28px 0 4px } h3 { font-size: 15px; margin: 0 }
.proved { color: #15692f } .refuted, .invalid, .error { color: #b3141d }
.undecided, .advice { color: #875800 }
article { border: 1px solid #d5d9df; border-radius: 6px; margin: 14px 0; padding: 14px }
.panes { display: flex; flex-wrap: wrap; gap: 20px; margin-top: 10px }
.panes > div { flex: 1 1 640px; min-width: 0 } .panes > figure { flex: 0 1 480px; margin: 0 }
pre { font: 12.5px/1.5 ui-monospace, monospace; margin: 0 0 10px; overflow-x: auto }
.source { background: #f6f7f9 } .source > span { display: block; min-width: max-content }
.source i { display: inline-block; width: 4ch; margin-right: 2ch; text-align: right;
  font-style: normal; color: #69717d; user-select: none }
.culprit { background: #fde3e3 } .trail { background: #fff3cd }
mark { background: none; font-weight: bold; text-decoration: underline wavy #b3141d }
.notes { white-space: pre-wrap } figcaption, .path { color: #505864; font-size: 13px; margin: 4px 0 }
svg { display: block; border: 1px solid #aab1bb; shape-rendering: crispEdges }
table { border-collapse: collapse; font: 11px ui-monospace, monospace }
td, th { min-width: 26px; height: 20px; padding: 0; text-align: center; font-weight: normal }
td { border: 1px solid #fff } td.witness { outline: 2px solid #000; outline-offset: -2px }
.warp0 { fill: #dbe7f6; background: #dbe7f6 } .warp1 { fill: #dcefdd; background: #dcefdd }
.warp2 { fill: #ebe2f5; background: #ebe2f5 } .warp3 { fill: #f2ecd3; background: #f2ecd3 }
.untouched { fill: #f4f5f7; background: #f4f5f7 }
.wrong { fill: #d3303a; background: #d3303a; color: #fff }
)";

/// The byte at which a column starts.
size_t offset_of(std::string_view line, int column) {
  size_t offset = 0;
  for (; offset < line.size(); ++offset) {
    if ((line[offset] & 0xC0) != 0x80 && --column <= 0) break;
  }
  return offset;
}

std::string marked(std::string_view line, const Span& span) {
  const size_t start = offset_of(line, span.column);
  const size_t end = offset_of(line, span.column + span.length);
  return text("{}<mark>{}</mark>{}", escape_html(line.substr(0, start)),
              escape_html(line.substr(start, end - start)), escape_html(line.substr(end)));
}

/// The lines of one file that a finding points to, with some on either side.
std::string excerpt(const SourceFile& file, const std::vector<Span>& spans, const Span& culprit) {
  const auto is_culprit = [&](int line) {
    return culprit.file.get() == &file && culprit.line == line;
  };
  const auto last_line =
      1 +
      std::count(file.text.begin(), file.text.end() - (file.text.ends_with('\n') ? 1 : 0), '\n');
  std::map<int, std::string_view> styles;
  for (const Span& span : spans) {
    const int reach = is_culprit(span.line) ? lines_round_culprit : lines_round_trail;
    for (int line = std::max(1, span.line - reach);
         line <= std::min<int64_t>(span.line + reach, last_line); ++line) {
      styles.emplace(line, "");
    }
    styles[span.line] = is_culprit(span.line) ? "culprit" : "trail";
  }
  std::string out = text("<p class=\"path\">{}</p><pre class=\"source\">", escape_html(file.path));
  for (const auto& [line, style] : styles) {
    if (line != styles.begin()->first && !styles.contains(line - 1))
      out += "<span><i>&vellip;</i></span>";
    out += text("<span class=\"{}\"><i>{}</i>{}\n</span>", style, line,
                is_culprit(line) ? marked(file.line(line), culprit) : escape_html(file.line(line)));
  }
  return out + "</pre>\n";
}

std::string excerpts(const Finding& finding) {
  std::vector<Span> spans;
  for (const Span* span = &finding.span; span != nullptr; span = span->caller.get())
    spans.push_back(*span);
  for (const Note& note : finding.trail) spans.push_back(note.span);
  std::erase_if(spans, [](const Span& span) { return !span.file || span.line == 0; });
  std::string out;
  while (!spans.empty()) {
    const auto elsewhere = std::stable_partition(
        spans.begin(), spans.end(),
        [file = spans[0].file](const Span& span) { return span.file == file; });
    out += excerpt(*spans[0].file, {spans.begin(), elsewhere}, finding.span);
    spans.erase(spans.begin(), elsewhere);
  }
  return out;
}

/// What the terminal shows under the source line: the case, the trail and the hint.
std::string notes(Finding finding) {
  finding.message.clear();
  finding.span.line = 0;
  const std::string rendered = render(finding);
  return escape_html(rendered.substr(rendered.find('\n') + 1));
}

std::string articles(const std::vector<Finding>& findings, std::string_view severity,
                     const std::map<size_t, sim::Picture>& pictures = {}) {
  std::string out;
  for (size_t i = 0; i < findings.size(); ++i) {
    const Finding& finding = findings[i];
    out += text(
        "<article><h3><span class=\"{0}\">{0}[{1}]</span>: {2}</h3>\n"
        "<div class=\"panes\"><div><pre class=\"notes\">{3}</pre>{4}</div>{5}</div></article>\n",
        severity, name(finding.kind), escape_html(finding.message), notes(finding),
        excerpts(finding), pictures.contains(i) ? draw_tile(pictures.at(i), *finding.witness) : "");
  }
  return out;
}

}  // namespace

std::string escape_html(std::string_view raw) {
  std::string out;
  for (const char c : raw) {
    const bool special = std::string_view("&<>\"'").find(c) != std::string_view::npos;
    out += special ? text("&#{};", int{c}) : std::string(1, c);
  }
  return out;
}

std::string page_head(std::string_view title, std::string_view style) {
  return text("{}<title>{}</title>\n<style>{}{}</style>\n</head>\n<body>\n", head, title,
              common_style, style);
}

std::string to_html(const pipeline::CheckResult& result) {
  std::string out = page_head("pavo check", "");
  out += text("<h1>pavo check: <span class=\"{0}\">{0}</span></h1>\n", name(result.verdict()));
  out += articles(result.findings, "error");
  for (const pipeline::CheckResult::Entry& entry : result.kernels) {
    const auto& [file, report, pictures, instance, stand_in] = entry;
    const Tally total = report.total();
    out += text(
        "<h2>{0}: <span class=\"{1}\">{1}</span></h2>\n"
        "<p class=\"path\">{2}: {3} obligations proved, {4} refuted, {5} undecided</p>\n",
        escape_html(entry.title()), name(report.verdict()), escape_html(file), total.proved,
        total.refuted, total.undecided);
    out += articles(report.findings, "error", pictures) + articles(report.undecided, "undecided") +
           articles(report.advice, "advice");
  }
  return out + "</body>\n</html>\n";
}

}  // namespace pavo::cli
