from denoiselab.cli import main

raise SystemExit(main())
