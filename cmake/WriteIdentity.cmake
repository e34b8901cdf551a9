# Run as a script: writes OUTPUT, the definitions of src/pipeline/identity.h, from VERSION and the
# sources under ROOT.

file(GLOB_RECURSE sources RELATIVE ${ROOT} ${ROOT}/src/*.h ${ROOT}/src/*.cpp ${ROOT}/src/*.hip
  ${ROOT}/src/*.py)
foreach(source IN LISTS sources)
  file(SHA256 ${ROOT}/${source} hash)
  string(APPEND hashes "${source} ${hash}\n")
endforeach()
string(SHA256 identity "${VERSION}\n${hashes}")

file(WRITE ${OUTPUT} "#include \"pipeline/identity.h\"

std::string_view pavo::pipeline::version() { return \"${VERSION}\"; }
std::string_view pavo::pipeline::build_identity() { return \"${identity}\"; }
")
