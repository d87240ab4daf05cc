"""Every ratio to a peer in one run, then scale."""

from benchmarks import features, pipeline, scale, segmentation, svms

if __name__ == "__main__":
    features.main()
    segmentation.print_speed()
    pipeline.main()
    svms.main()
    scale.main()
