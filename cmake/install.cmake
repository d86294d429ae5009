install(TARGETS freshet)
