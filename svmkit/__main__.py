from svmkit.cli import main

main()
