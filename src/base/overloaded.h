// Pattern matching on a std::variant: `std::visit(Overloaded{[](A) {}, [](B) {}}, value)`.
#pragma once

namespace pavo {

template <typename... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};
template <typename... Cases>
Overloaded(Cases...) -> Overloaded<Cases...>;

}  // namespace pavo
