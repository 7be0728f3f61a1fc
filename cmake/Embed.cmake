# aftercommit_embed(TARGET SYMBOL BASE FILE...) compiles files into TARGET as `const ac_embedded SYMBOL[]`
# (see sdk/base/embedded.h), sorted by name and named relative to the folder BASE.
function(aftercommit_embed target symbol base)
  list(SORT ARGN)
  set(rows "")
  foreach(file IN LISTS ARGN)
    cmake_path(RELATIVE_PATH file BASE_DIRECTORY ${base} OUTPUT_VARIABLE name)
    string(MAKE_C_IDENTIFIER "file_${name}" array)
    string(APPEND arrays "static const unsigned char ${array}[] = {\n#embed \"${file}\" suffix(,)\n0};\n")
    string(APPEND rows "{\"${name}\", (const char *)${array}, sizeof ${array} - 1},\n")
  endforeach()
  set(output ${CMAKE_CURRENT_BINARY_DIR}/${symbol}.c)
  file(GENERATE OUTPUT ${output}
       CONTENT "#include \"base/embedded.h\"\n${arrays}const ac_embedded ${symbol}[] = {\n${rows}{}};\n")
  set_source_files_properties(${output} PROPERTIES OBJECT_DEPENDS "${ARGN}")
  target_sources(${target} PRIVATE ${output})
endfunction()
