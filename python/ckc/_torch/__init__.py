"""The PyTorch operators, and the `torch.compile` back end.

A graph passes through these modules in order:

    backend      hands Dynamo's graph to Inductor, or else to AOTAutograd alone
    fast_paths   opens the operators that hide a whole transformer layer
    recorded_copies
                 finds the copies around attention that needs a gradient
    capture      keeps `attention` and `norms` whole while AOTAutograd traces, as ops of `launch`;
                 `matches` records their gradients, which are launches too
    rewrite      makes launches of the rest, with `epilogue`, `flex` and `tuning`, and fuses into
                 the first ones, with `norm_fusions` and `copies`
    lowering     gives Inductor a call of a `sites.Site` for each launch
    report       counts where each operator went

The forward and the backward graph each pass through `rewrite` and the rest on their own.
"""
