"""transformers' DINOv2-small, as `nesy bench --only dinov2` times it."""

import torch
import transformers
from timing import as_asked, fastest

GIVEN_SIDE, BATCHES = 32, (2, 8)


def bench_backbone(args):
    config = transformers.Dinov2Config(hidden_size=384, num_attention_heads=6, image_size=518)
    kind = getattr(torch, args.precision)
    model = as_asked(transformers.Dinov2Model(config).eval().to(kind), args)

    def way(batch):
        pictures = torch.rand(max(BATCHES), 3, GIVEN_SIDE, GIVEN_SIDE)

        @torch.inference_mode()
        def extract():
            for part in pictures.split(batch):
                large = torch.nn.functional.interpolate(part, args.side, mode="bicubic")
                model(((large - 0.45) / 0.225).to(kind)).pooler_output.float()

        return extract

    result = fastest({f"{args.precision}, batch {batch}": way(batch) for batch in BATCHES}, 1)
    return {"seconds": result["seconds"] / max(BATCHES), "way": result["way"]}
