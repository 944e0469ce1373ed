"""The papers' equations for one network and one example at a time, under plain autograd.

Nothing here comes from denoiselab. Weights are a dict under the product's names, without the member axis.
`noise` hands out one example's random numbers in the order in which they are asked for.
"""

import torch
import torch.nn.functional as F

s = torch.sigmoid


def within(weights, prefix):
    return {name.removeprefix(prefix): value for name, value in weights.items() if name.startswith(prefix)}


def encode(module, p, x, settings):
    drive = p["b"][0] + x @ p["W.weight"]
    h = s(drive)
    if module == "daic":
        return s(p["d"][0] + h @ p["V.weight"])
    if module in ("da-settling", "srbm"):
        upper = p["V.weight"].triu(1)
        for _ in range(settings["iterations"]):
            h = s(drive + (upper + upper.T) @ h)
    return h


def corrupt(x, settings, noise):
    corrupted = x.clone()
    if settings["masking"] == "exact":
        corrupted[noise("permutation", len(x)).argsort()[: round(settings["alpha"] * len(x))]] = 0
    else:
        corrupted[noise("uniform", len(x)) < settings["alpha"]] = 0
    return corrupted


def decode(p, h):
    return s(p["c"][0] + p["W.weight"] @ h)


def cross_entropy(z, x):
    return -(x * z.log() + (1 - x) * (1 - z).log()).sum()


def autoencoder_cost(p, x, y, settings, noise):
    return cross_entropy(decode(p, encode(settings["module"], p, corrupt(x, settings, noise), settings)), x)


def contrastive_divergence(p, x, settings, noise):
    """The reconstruction's cross-entropy, and the direction in which each parameter moves."""
    plus = encode(settings["module"], p, x, settings)
    reconstruction = decode(p, (noise("uniform", len(plus)) < plus).double())
    v = (noise("uniform", len(x)) < reconstruction).double()
    minus = encode(settings["module"], p, v, settings)
    moves = {"W.weight": x.outer(plus) - v.outer(minus), "b": (plus - minus)[None], "c": (x - v)[None]}
    if settings["module"] == "srbm":
        moves["V.weight"] = (plus.outer(plus) - minus.outer(minus)).fill_diagonal_(0)
    return cross_entropy(reconstruction, x), moves


def stack_cost(p, x, y, settings, noise):
    for layer in range(settings["depth"]):
        x = encode(settings["module"], within(p, f"encoder.layers.{layer}."), x, settings)
    return -(p["e"][0] + x @ p["U.weight"]).softmax(0)[y].log()


def global_cost(p, x, y, settings, noise):
    layers = [within(p, f"layers.{layer}.") for layer in range(settings["depth"])]
    h = corrupt(x, settings, noise)
    for layer in layers:
        h = encode(settings["module"], layer, h, settings)
    for layer in reversed(layers):
        h = decode(layer, h)
    return cross_entropy(h, x)


def dgsn_chain(p, x, settings, noise=None):
    d, K = settings["depth"], settings["walkbacks"]
    W, b = [p[f"W.{i}.weight"] for i in range(d)], [p[f"b.{i}"][0] for i in range(d + 1)]

    def sensed(visible):
        if "corruption" not in settings:  # the paper's model
            return visible
        centred, level = visible - p["input_mean"][0], settings["corruption_level"]
        if noise is None or settings["corruption"] == "none":
            return centred
        if settings["corruption"] == "gaussian":
            return centred + level * noise("gaussian", len(x))
        return torch.where(noise("uniform", len(x)) < level, 0, centred / (1 - level))

    def unit(i, drive):
        if i == d and settings.get("class_layer") == "softmax":
            return (b[i] + drive).exp() / (b[i] + drive).exp().sum()
        if noise is None:
            return (b[i] + drive).relu()
        sigma = settings["class_sigma" if i == d else "sigma"]
        before, after = noise("gaussian", len(drive)), noise("gaussian", len(drive))
        return sigma * after + (sigma * before + b[i] + drive).relu()

    h, reconstructions, tops = [None] * (d + 2), [], []
    for k in range(1, K + 1):
        if k == 1 or settings["visible"] == "fed-back":
            h[0] = sensed(reconstructions[-1] if reconstructions else x)
        for i in [*range(1, d + 1, 2), *range(0, d + 1, 2)]:
            if i == 0:
                reconstructions.append((b[0] + W[0] @ h[1]).relu())
            elif h[i - 1] is not None and not (
                k == K and i % 2 == 0 and i < d
            ):  # unread, so it gets no noise
                paths = [h[i - 1] @ W[i - 1]] + ([] if h[i + 1] is None else [W[i] @ h[i + 1]])
                if settings.get("laterals") and i < d and h[i] is not None:
                    paths[0] = paths[0] + h[i] @ p[f"V.{i - 1}.weight"]
                h[i] = (
                    sum(unit(i, a) for a in paths) if settings["unit"] == "two-path" else unit(i, sum(paths))
                )
        tops.append(h[d])
    return reconstructions, tops[d - 1 :]


def dgsn_cost(p, x, y, settings, noise):
    reconstructions, tops = dgsn_chain(p, x, settings, noise)
    K, d, lam = settings["walkbacks"], settings["depth"], settings["lambda"]
    target = F.one_hot(y, len(tops[0])).double()
    generative = sum(((r - x) ** 2).mean() for r in reconstructions)
    discriminative = sum(((top - target) ** 2).mean() for top in tops)
    if settings.get("class_layer") == "softmax":
        discriminative = sum(-top[y].log() for top in tops)
    generative = generative * settings.get("generative_weight", 1)
    discriminative = discriminative * settings.get("class_weight", 1)
    return lam / K * generative + (1 - lam) / (K - d + 1) * discriminative
