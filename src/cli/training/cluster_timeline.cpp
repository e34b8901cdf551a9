// Draws the end of a simulation: a row for the trainer, one for the transfer of weights, and one
// for each team of replicas.
#include <cmath>

#include "base/text.h"
#include "cli/html.h"
#include "cli/training/cluster_report.h"

namespace pavo::cli {
namespace {

struct Row {
  std::string name;
  std::vector<double> levels;  ///< From 0 to 1, for equal stretches of time.
};

class Timeline {
 public:
  Timeline(const cluster::Plan& plan, const cluster::Simulation& simulation, int columns)
      : start_(simulation.steps.end()[-cluster::drawn_steps - 1].published),
        seconds_(simulation.steps.back().published - start_),
        rows_{{"training", std::vector<double>(columns)},
              {"weights", std::vector<double>(columns)}} {
    for (const cluster::StepTimes& step : simulation.steps) {
      add(rows_[0], step.start, step.trained, 1);
      add(rows_[1], step.trained, step.published, 1);
    }
    for (size_t place = 0; place < simulation.teams.size(); ++place) {
      const cluster::Team& team = plan.generators.teams[place];
      const std::vector<cluster::Occupancy>& history = simulation.teams[place];
      Row& row = rows_.emplace_back(
          Row{team_name(plan.problem.fleet, team), std::vector<double>(columns)});
      for (size_t change = 0; change < history.size(); ++change) {
        add(row, history[change].time,
            change + 1 < history.size() ? history[change + 1].time : start_ + seconds_,
            1.0 * history[change].rollouts / (team.count * team.replica.slots));
      }
    }
  }

  const std::vector<Row>& rows() const { return rows_; }
  std::string caption() const {
    return text("{} simulated steps, {:.0f} s; a replica's height is its share of slots in use",
                cluster::drawn_steps, seconds_);
  }

 private:
  void add(Row& row, double from, double to, double level) const {
    const auto columns = static_cast<double>(row.levels.size());
    const auto place = [&](double time) {
      return std::clamp((time - start_) / seconds_, 0.0, 1.0) * columns;
    };
    for (double column = std::floor(place(from)); column < place(to); ++column) {
      row.levels[static_cast<size_t>(column)] +=
          level * (std::min(place(to), column + 1) - std::max(place(from), column));
    }
  }

  double start_;
  double seconds_;
  std::vector<Row> rows_;
};

}  // namespace

std::string timeline_text(const cluster::Plan& plan, const cluster::Simulation& simulation) {
  static constexpr std::array bars = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  const Timeline timeline(plan, simulation, 64);
  std::string picture = timeline.caption() + "\n";
  for (const Row& row : timeline.rows()) {
    const auto bar = [](double level) { return bars.at(static_cast<size_t>(level * 8 + 0.9)); };
    picture += text("  |{}| {}\n", join(row.levels, "", bar), row.name);
  }
  return picture;
}

std::string timeline_svg(const cluster::Plan& plan, const cluster::Simulation& simulation) {
  constexpr int columns = 720;
  constexpr int left = 220;
  constexpr int height = 48;
  static constexpr std::array colours = {"#c0392b", "#7f8c8d", "#2471a3"};
  const Timeline timeline(plan, simulation, columns);
  std::string shapes;
  int bottom = 0;
  for (const Row& row : timeline.rows()) {
    const char* colour = colours.at(std::min(2, bottom / (height + 10)));
    bottom += height + 10;
    shapes += text("<text x='8' y='{}'>{}</text>\n", bottom - height / 3, escape_html(row.name));
    shapes += text("<rect x='{}' y='{}' width='{}' height='{}' fill='#eee'/>\n", left,
                   bottom - height, columns, height);
    const auto bar = [&](double level) { return text("V{:.1f}h1", bottom - level * height); };
    shapes += text("<path fill='{}' d='M{} {}{}V{}z'/>\n", colour, left, bottom,
                   join(row.levels, "", bar), bottom);
  }
  return text(
      "<svg xmlns='http://www.w3.org/2000/svg' width='{}' height='{}' font-family='sans-serif' "
      "font-size='14'>\n<rect width='100%' height='100%' fill='white'/>\n{}"
      "<text x='{}' y='{}'>{}</text>\n</svg>\n",
      left + columns + 10, bottom + 36, shapes, left, bottom + 24, escape_html(timeline.caption()));
}

}  // namespace pavo::cli
