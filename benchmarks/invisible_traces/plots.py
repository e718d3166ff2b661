"""Figures 2 to 4 of Invisible Traces in one picture."""

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from sklearn.manifold import TSNE


def draw(path, sizes, accuracies, models, dynamic, seed):
    """`accuracies` is (sizes, models) for each method."""
    figure = Figure(figsize=(15, 5), dpi=75, layout="constrained")
    by_method, by_model, space = figure.subplots(1, 3)
    for name, values in accuracies.items():
        by_method.plot(sizes, values.mean(1), marker="o", label=name)
    by_method.set(title="Accuracy by method")
    for axes in (by_method, by_model):
        axes.set(xlabel="n", xticks=sizes, ylim=(0, 1.02))
    by_model.set_prop_cycle(color=colormaps["tab20"].colors)
    by_model.plot(sizes, accuracies["ModernBERT + LLMmap"], marker=".", label=models)
    by_model.set(title="ModernBERT + LLMmap by model")

    families, versions = np.array(dynamic["labels"]).T
    labels = families if len(set(families)) > 1 else versions
    embeddings = np.array(dynamic["embeddings"])
    points = TSNE(perplexity=min(30, len(labels) / 4), random_state=seed).fit_transform(embeddings)
    space.set_prop_cycle(color=colormaps["tab20"].colors)
    for label in sorted(set(labels)):
        space.scatter(*points[labels == label].T, s=14, label=label)
    space.set(title="t-SNE of ModernBERT's last layer", xticks=[], yticks=[])
    for axes in figure.axes:
        axes.legend(fontsize=8, ncols=2, loc="upper center", bbox_to_anchor=(0.5, -0.12))
    figure.savefig(path)
