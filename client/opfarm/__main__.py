from opfarm._cli import main

main()
