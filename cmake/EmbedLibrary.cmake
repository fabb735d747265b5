# Writes each script under FOLDER into OUTPUT, as the table of library/files.h.
file(GLOB_RECURSE files RELATIVE ${FOLDER} ${FOLDER}/*.py)
set(table "")
foreach(name IN LISTS files)
    file(READ ${FOLDER}/${name} text)
    string(REPLACE "\\" "\\\\" text "${text}")
    string(REPLACE "\"" "\\\"" text "${text}")
    string(REPLACE "\n" "\\n\"\n\"" text "${text}")
    string(APPEND table "{\"${name}\", \"${text}\", true},\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"library/files.h\"\n"
    "const Source library_files[] = {\n${table}{NULL, NULL, false}};\n")
