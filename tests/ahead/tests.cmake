target_compile_definitions(ahead_helpers PRIVATE IRC_PATH="$<TARGET_FILE:irc>")
add_dependencies(ahead_helpers irc)
