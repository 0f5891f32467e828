from searchstore.commands import main

main(prog_name="searchstore")
