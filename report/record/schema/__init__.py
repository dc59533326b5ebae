"""Format 3 of result.json, written out by hand. It imports no class of the engine.

A record has four parts, and each has a module here:

- `identity`: the model, the settings, the inputs' hashes and the release.
- `evidence`: what was counted.
- `claims`: each bound with the method that gives it, and each gate with its result.
- `commentary`: warnings, assumptions, the choice, forecasts and descriptions.

`record` puts them together. `base` says how the engine's classes are mapped onto these.
"""
