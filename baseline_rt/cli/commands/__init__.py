"""One module a command. Each imports heavy libraries only when it runs, to keep --help quick."""
