from gpucart.cli import main

main()
