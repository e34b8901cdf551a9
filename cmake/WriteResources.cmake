# Run as a script: writes OUTPUT, the definition of src/optimizer/resources.h, from the recipes and
# the manual under ROOT.

file(GLOB paths RELATIVE ${ROOT} ${ROOT}/recipes/*.toml ${ROOT}/docs/*.md)
foreach(path IN LISTS paths)
  file(READ ${ROOT}/${path} contents)
  string(APPEND entries "      {\"${path}\", R\"resource(${contents})resource\"},\n")
endforeach()

file(WRITE ${OUTPUT} "#include \"optimizer/resources.h\"

std::span<const pavo::optimizer::Resource> pavo::optimizer::resources() {
  static constexpr Resource all[] = {
${entries}  };
  return all;
}
")
