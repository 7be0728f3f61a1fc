# aftercommit_embed(TARGET SYMBOL BASE FILE...) compiles files into TARGET as `const ac_embedded SYMBOL[]`
# (see sdk/base/embedded.h), sorted by name and named relative to the folder BASE.
if(NOT CMAKE_SCRIPT_MODE_FILE)
  function(aftercommit_embed target symbol base)
    set(output ${CMAKE_CURRENT_BINARY_DIR}/${symbol}.c)
    add_custom_command(
      OUTPUT ${output}
      COMMAND ${CMAKE_COMMAND} -Dsymbol=${symbol} -Dbase=${base} "-Dfiles=${ARGN}" -Doutput=${output}
              -P ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
      DEPENDS ${ARGN} ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
      VERBATIM)
    target_sources(${target} PRIVATE ${output})
  endfunction()
  return()
endif()

list(SORT files)
set(source "#include \"base/embedded.h\"\nconst ac_embedded ${symbol}[] = {\n")
foreach(file IN LISTS files)
  file(RELATIVE_PATH name ${base} ${file})
  file(SIZE ${file} size)
  file(READ ${file} hex HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${hex}")
  string(APPEND source "{\"${name}\", \"${escaped}\", ${size}},\n")
endforeach()
file(WRITE ${output} "${source}{0}};\n")
