"""`python -m trajforge`, which is also how torchrun starts it."""

from trajforge.cli import main

main()
