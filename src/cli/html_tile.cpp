// Draws the tile that a witness fails in.
#include <algorithm>

#include "base/text.h"
#include "cli/html.h"

namespace pavo::cli {
namespace {

using sim::Picture;

constexpr int64_t map_pixels = 460;
constexpr int64_t largest_cell_pixels = 24;
constexpr int64_t thinnest_map_pixels = 16;
constexpr int64_t close_up_rows = 10;
constexpr int64_t close_up_columns = 14;
constexpr int warp_size = 32;
constexpr int warp_colours = 4;

class Drawing {
 public:
  Drawing(const Picture& picture, const Witness& witness) : picture_(picture) {
    const int64_t focus = cell_of_interest(witness);
    focus_row_ = focus / picture.columns;
    focus_column_ = focus % picture.columns;
    rows_ = std::min(picture.rows, close_up_rows);
    columns_ = std::min(picture.columns, close_up_columns);
    top_ = std::clamp<int64_t>(focus_row_ - rows_ / 2, 0, picture.rows - rows_);
    left_ = std::clamp<int64_t>(focus_column_ - columns_ / 2, 0, picture.columns - columns_);
  }

  std::string figure() const {
    const auto& cells = picture_.cells;
    const auto wrong =
        std::count_if(cells.begin(), cells.end(), [](const auto& cell) { return cell.wrong; });
    return text(
        "<figure><figcaption><b>{}</b>, from [{}] to [{}]: {} wrong, in red. The other colours "
        "tell warps apart.</figcaption>\n{}\n<figcaption>The framed part, with the thread that "
        "holds each element. Outlined: {}.</figcaption>\n{}</figure>",
        escape_html(picture_.title), join(element(0, 0)),
        join(element(picture_.rows - 1, picture_.columns - 1)), wrong, map(),
        label(focus_row_, focus_column_), close_up());
  }

 private:
  /// The witness's own element if that is among the wrong ones here, else the first of them.
  int64_t cell_of_interest(const Witness& witness) const {
    std::optional<int64_t> found;
    for (int64_t at = 0; at < std::ssize(picture_.cells); ++at) {
      if (!picture_.cells[at].wrong) continue;
      if (!found || element(at / picture_.columns, at % picture_.columns) == witness.element)
        found = at;
    }
    return found.value_or(0);
  }

  const Picture::Cell& cell(int64_t row, int64_t column) const {
    return picture_.cells.at(row * picture_.columns + column);
  }

  std::vector<int64_t> element(int64_t row, int64_t column) const {
    std::vector<int64_t> coordinates = picture_.origin;
    if (!coordinates.empty()) coordinates.back() += column;
    if (coordinates.size() > 1) coordinates[coordinates.size() - 2] += row;
    return coordinates;
  }

  std::string style(int64_t row, int64_t column) const {
    const auto [wrong, thread] = cell(row, column);
    return wrong        ? "wrong"
           : thread < 0 ? "untouched"
                        : text("warp{}", thread / warp_size % warp_colours);
  }

  std::string label(int64_t row, int64_t column) const {
    const int thread = cell(row, column).thread;
    return text("[{}]{}", join(element(row, column)),
                thread < 0 ? "" : text(", thread {}", thread));
  }

  /// One rectangle for each run of a colour along a row.
  std::string map() const {
    const double scale = std::min<double>(
        largest_cell_pixels, static_cast<double>(map_pixels) /
                                 static_cast<double>(std::max(picture_.rows, picture_.columns)));
    const auto pixels = [&](int64_t cells) {
      return std::max<double>(thinnest_map_pixels, scale * static_cast<double>(cells));
    };
    std::string out = text(
        R"(<svg viewBox="0 0 {} {}" width="{:.0f}" height="{:.0f}" preserveAspectRatio="none">)",
        picture_.columns, picture_.rows, pixels(picture_.columns), pixels(picture_.rows));
    for (int64_t row = 0; row < picture_.rows; ++row) {
      for (int64_t start = 0, end = 0; start < picture_.columns; start = end) {
        const std::string colour = style(row, start);
        while (end < picture_.columns && style(row, end) == colour) ++end;
        out += text(R"(<rect class="{}" x="{}" y="{}" width="{}" height="1"/>)", colour, start, row,
                    end - start);
      }
    }
    return out + text(R"(<rect x="{}" y="{}" width="{}" height="{}" fill="none" stroke="#000" )"
                      R"(stroke-width="2" vector-effect="non-scaling-stroke"/></svg>)",
                      left_, top_, columns_, rows_);
  }

  std::string close_up() const {
    const bool has_rows = picture_.origin.size() > 1;
    std::string out = "<table><tr><th></th>";
    for (int64_t column = left_; column < left_ + columns_; ++column) {
      out += text("<th>{}</th>", picture_.origin.empty() ? 0 : element(0, column).back());
    }
    for (int64_t row = top_; row < top_ + rows_; ++row) {
      out +=
          text("</tr>\n<tr><th>{}</th>", has_rows ? std::to_string(element(row, 0).end()[-2]) : "");
      for (int64_t column = left_; column < left_ + columns_; ++column) {
        const int thread = cell(row, column).thread;
        out += text(R"(<td class="{}{}" title="{}">{}</td>)", style(row, column),
                    row == focus_row_ && column == focus_column_ ? " witness" : "",
                    label(row, column), thread < 0 ? "" : std::to_string(thread));
      }
    }
    return out + "</tr></table>";
  }

  const Picture& picture_;
  int64_t focus_row_ = 0;
  int64_t focus_column_ = 0;
  // The close-up.
  int64_t top_ = 0;
  int64_t left_ = 0;
  int64_t rows_ = 0;
  int64_t columns_ = 0;
};

}  // namespace

std::string draw_tile(const Picture& picture, const Witness& witness) {
  return Drawing(picture, witness).figure();
}

}  // namespace pavo::cli
