// `pavo report`: one run of the optimiser as a page, which has no scripts and loads nothing.
#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "cli/diff.h"
#include "cli/html.h"
#include "cli/progress.h"
#include "cli/setup.h"
#include "runtime/errors.h"
#include "runtime/files.h"

namespace pavo::cli {
namespace {

using optimizer::Attempt;
using optimizer::RunRecord;

constexpr std::string_view style = R"(
body { max-width: 1100px } svg { max-width: 100%; height: auto; border: 0; shape-rendering: auto }
svg text { font: 12px system-ui, sans-serif; fill: #505864 } .grid { stroke: #e3e6ea }
.best { fill: none; stroke: #15692f; stroke-width: 2 } .rewrites, .original { fill: #2a62b8 }
.model, .repair { fill: #8a3fc0 } .rejected { fill: #d3303a }
details { border-top: 1px solid #e3e6ea; padding: 5px 0 } summary { cursor: pointer }
summary b { display: inline-block; min-width: 4ch } summary span { display: inline-block; min-width: 24ch }
ins, del { display: block; text-decoration: none } ins { background: #dcf5e1 } del { background: #fde3e3 }
)";

/// The share of the roofline that each attempt reached.
class Chart {
 public:
  Chart(const std::vector<Attempt>& attempts, double roofline)
      : attempts_(attempts), roofline_(roofline) {
    for (const Attempt& each : attempts) top_ = std::max(top_, share(each));
    top_ = std::ceil(top_ * 10) / 10;
  }

  std::string drawn() const {
    std::string svg = text(
        R"(<svg viewBox="0 0 {0} {1}" width="{0}" role="img" aria-label="Speed over attempts">)",
        width, height);
    for (int tick = 0; tick <= 5; ++tick) {
      svg += text(
          R"(<line class="grid" x1="{0}" x2="{1}" y1="{2:.1f}" y2="{2:.1f}"/><text x="{3}" y="{4:.1f}" text-anchor="end">{5:.0f}%</text>)",
          left, width, y(top_ * tick / 5), left - 6, y(top_ * tick / 5) + 4, top_ * tick * 20);
    }
    std::string path;
    double best = 0;
    const int64_t labelled = std::ssize(attempts_) / 12 + 1;
    for (const Attempt& each : attempts_) {
      if (each.number > 0) path += text("{:.1f},{:.1f} ", x(each), y(best));
      best = std::max(best, share(each));
      path += text("{:.1f},{:.1f} ", x(each), y(best));
      svg += text(
          R"(<a href="#a{0}"><circle class="{1}" cx="{2:.1f}" cy="{3:.1f}" r="4"><title>#{0}</title></circle></a>)",
          each.number, each.passed() ? escape_html(each.author) : "rejected", x(each),
          y(share(each)));
      if (each.number % labelled == 0)
        svg += text(R"(<text x="{:.1f}" y="{}" text-anchor="middle">{}</text>)", x(each),
                    height - 8, each.number);
    }
    return svg + text("<polyline class=\"best\" points=\"{}\"/></svg>\n", path);
  }

 private:
  static constexpr int width = 900;
  static constexpr int height = 320;
  static constexpr int left = 48;

  double share(const Attempt& attempt) const {
    return attempt.passed() ? roofline_ / attempt.microseconds : 0;
  }
  double x(const Attempt& attempt) const {
    return left + 12 +
           (width - left - 24.0) * attempt.number / std::max<double>(1, attempts_.size() - 1);
  }
  double y(double value) const { return height - 30 - (height - 42) * value / top_; }

  const std::vector<Attempt>& attempts_;
  double roofline_;
  double top_ = 0.1;
};

std::string diff_html(const std::string& before, const std::string& after) {
  return text("<pre class=\"source\">{}</pre>\n",
              join(diff(before, after), "", [](const std::string& line) {
                if (line[0] != '+' && line[0] != '-') return escape_html(line) + "\n";
                return text("<{0}>{1}</{0}>", line[0] == '+' ? "ins" : "del", escape_html(line));
              }));
}

std::string attempt_html(const Attempt& attempt, const Attempt& parent, double roofline) {
  const std::string result = attempt.passed() ? text("{:.1f} us, {:.0f}%", attempt.microseconds,
                                                     100 * roofline / attempt.microseconds)
                                              : std::string(name(attempt.outcome));
  const std::string what =
      attempt.author == "rewrites" ? change_from(parent, attempt) : attempt.plan;
  std::string html = text(
      "<details id=\"a{0}\"><summary><b>#{0}</b> <span class=\"{1}\">{2}</span> {3}{4}</summary>\n",
      attempt.number, attempt.passed() ? "proved" : "error", result, escape_html(attempt.author),
      attempt.number == 0 ? "" : text(" on #{}: {}", parent.number, escape_html(what)));
  html += text("<p class=\"path\">reward {:.2f}, after {:.0f} s{}</p>\n", attempt.reward,
               attempt.seconds,
               attempt.symptoms.empty() ? "" : "; symptoms: " + escape_html(attempt.symptoms));
  for (const std::string* notes : {&attempt.message, &attempt.advice}) {
    if (!notes->empty()) html += text("<pre class=\"notes\">{}</pre>\n", escape_html(*notes));
  }
  // A reply that never became a file is shown whole.
  const bool stands_alone = attempt.number == 0 || attempt.draft.empty();
  if (!attempt.source.empty()) {
    html += stands_alone ? text("<pre class=\"source\">{}</pre>\n", escape_html(attempt.source))
                         : diff_html(parent.source, attempt.source);
  }
  return html + "</details>\n";
}

std::string page_for(const RunRecord& run, const std::vector<Attempt>& attempts) {
  double roofline = attempts[0].roofline;
  for (const Attempt& each : attempts) {
    if (each.passed()) roofline = std::min(roofline, each.roofline);
  }
  std::string html = page_head("pavo report", style);
  html += text(
      "<h1>{}</h1>\n<p class=\"path\">Run {}, started {} UTC: {} attempts in {:.0f} s, {} tokens. "
      "{}</p>\n",
      escape_html(run.title), run.id, escape_html(run.started), attempts.size() - 1, run.seconds,
      run.tokens,
      run.card.empty() ? "Times are <b>estimates</b> for an H100; nothing was measured."
                       : text("Measured on an {}.", escape_html(run.card)));
  const bool has_ended = run.winner >= 0 && run.winner < std::ssize(attempts);
  html += !has_ended
              ? "<p>This run has not ended.</p>\n"
              : text(
                    "<p>The winner is <a href=\"#a{0}\">#{0}</a>: <b>{1:.1f} us</b>, {2:.2f}x the "
                    "original's speed and {3:.0f}% of the roofline of {4:.1f} us.</p>\n",
                    run.winner, run.winner_microseconds,
                    run.original_microseconds / run.winner_microseconds,
                    100 * roofline / run.winner_microseconds, roofline);
  html += "<h2>Share of the roofline, by attempt</h2>\n" + Chart(attempts, roofline).drawn();
  html +=
      "<p class=\"path\">Blue: rewrites. Purple: the model. Red: rejected. The line is the best so "
      "far.</p>\n";
  if (has_ended && run.winner > 0)
    html += "<h2>What the winner adds</h2>\n" +
            diff_html(attempts[0].source, attempts[run.winner].source);
  html += "<h2>Attempts</h2>\n";
  for (const Attempt& each : attempts) html += attempt_html(each, attempts[each.parent], roofline);
  return html + "</body>\n</html>\n";
}

}  // namespace

int report(const Options& options) {
  optimizer::Archive archive(archive_of(options), false);
  const std::vector<RunRecord> runs = archive.runs();
  if (options.list) {
    for (const RunRecord& run : runs) {
      const std::string result =
          run.winner < 0 ? "not ended"
                         : text("{:.2f}x{}", run.original_microseconds / run.winner_microseconds,
                                run.card.empty() ? " estimated" : "");
      print(text("{:>4}  {}  {}: {}\n", run.id, run.started, run.title, result));
    }
    return 0;
  }
  const auto run =
      options.run == 0 ? runs.begin() : std::ranges::find(runs, options.run, &RunRecord::id);
  const std::vector<Attempt> attempts =
      run == runs.end() ? std::vector<Attempt>() : archive.attempts(run->id);
  if (attempts.empty())
    runtime::refuse(text("`{}` has no such run", archive.path()),
                    "`pavo report --list` shows its runs");
  const std::string output = options.output.empty() ? "pavo-report.html" : options.output;
  if (output.ends_with(".py") || runtime::same_file(output, archive.path())) {
    runtime::refuse(text("the page would replace `{}`", output),
                    "name the page to write, as in -o report.html");
  }
  runtime::replace_file(output, page_for(*run, attempts));
  print(text("wrote {}\n", output));
  return 0;
}

}  // namespace pavo::cli
