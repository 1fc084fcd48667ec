from recsys_cli import main

main()
