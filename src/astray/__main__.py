from astray.cli import main

main()
