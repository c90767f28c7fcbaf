from astray.cli.main import main

main()
