// Edits the launcher's object file, so that exporting needs no compiler or linker.
#include <elf.h>

#include <cstring>

#include "base/finding.h"
#include "cli/export.h"

asm(".pushsection .rodata\n"
    "pavo_launcher_begin: .incbin \"" PAVO_LAUNCHER_OBJECT
    "\"\n"
    "pavo_launcher_end:\n"
    ".popsection");
extern "C" [[gnu::visibility("hidden")]] const char pavo_launcher_begin[];
extern "C" [[gnu::visibility("hidden")]] const char pavo_launcher_end[];

namespace pavo::cli {
namespace {

class ElfFile {
 public:
  explicit ElfFile(std::string bytes) : bytes_(std::move(bytes)), header_(read<Elf64_Ehdr>(0)) {}

  const std::string& bytes() const { return bytes_; }

  void replace_section(std::string_view name, const std::string& contents) {
    replace(section_named(name), contents);
  }

  void rename_symbol(std::string_view old_name, const std::string& new_name) {
    const Elf64_Shdr symbols = section(section_named(".symtab"));
    const Elf64_Shdr names = section(symbols.sh_link);
    for (size_t at = 0; at < symbols.sh_size; at += sizeof(Elf64_Sym)) {
      auto symbol = read<Elf64_Sym>(symbols.sh_offset + at);
      if (&bytes_.at(names.sh_offset + symbol.st_name) != old_name) continue;
      symbol.st_name = names.sh_size;
      write(symbols.sh_offset + at, symbol);
      return replace(symbols.sh_link,
                     bytes_.substr(names.sh_offset, names.sh_size) + new_name + '\0');
    }
    throw InternalError("the launcher lacks its symbol");
  }

  /// objcopy cannot make these local, and two objects with one of them could not be linked.
  void weaken_unique_symbols() {
    const Elf64_Shdr symbols = section(section_named(".symtab"));
    for (size_t at = 0; at < symbols.sh_size; at += sizeof(Elf64_Sym)) {
      auto symbol = read<Elf64_Sym>(symbols.sh_offset + at);
      if (ELF64_ST_BIND(symbol.st_info) != STB_GNU_UNIQUE) continue;
      symbol.st_info = ELF64_ST_INFO(STB_WEAK, ELF64_ST_TYPE(symbol.st_info));
      write(symbols.sh_offset + at, symbol);
    }
  }

 private:
  template <typename Record>
  Record read(size_t offset) const {
    Record record;
    std::memcpy(&record, &bytes_.at(offset), sizeof record);
    return record;
  }
  template <typename Record>
  void write(size_t offset, const Record& record) {
    std::memcpy(&bytes_.at(offset), &record, sizeof record);
  }

  size_t place_of(size_t index) const { return header_.e_shoff + index * sizeof(Elf64_Shdr); }
  Elf64_Shdr section(size_t index) const { return read<Elf64_Shdr>(place_of(index)); }

  size_t section_named(std::string_view name) const {
    const size_t names = section(header_.e_shstrndx).sh_offset;
    for (size_t index = 0; index < header_.e_shnum; ++index) {
      if (&bytes_.at(names + section(index).sh_name) == name) return index;
    }
    throw InternalError("the launcher lacks a section");
  }

  /// The new contents go at the end of the file.
  void replace(size_t index, const std::string& contents) {
    Elf64_Shdr moved = section(index);
    bytes_.resize(ceil_div(std::ssize(bytes_), 8) * 8);
    moved.sh_offset = bytes_.size();
    moved.sh_size = contents.size();
    bytes_ += contents;
    write(place_of(index), moved);
  }

  std::string bytes_;
  Elf64_Ehdr header_;
};

}  // namespace

std::string exported_object(const std::string& entry, const std::string& encoded_bundle) {
  ElfFile file(std::string(pavo_launcher_begin, pavo_launcher_end));
  const uint64_t size = encoded_bundle.size();
  file.replace_section(
      ".pavo_bundle",
      std::string(reinterpret_cast<const char*>(&size), sizeof size) + encoded_bundle);
  file.rename_symbol("pavo_launch_exported", entry);
  file.weaken_unique_symbols();
  return file.bytes();
}

}  // namespace pavo::cli
