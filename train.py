"""The same as `mslight-train`."""

from mslight.commands.train import main

if __name__ == "__main__":
    main()
