# `make docs` rewrites the tables of the key reference, which follow a comment in the page.
KEY_PAGE := docs/reference/keys.md

.PHONY: docs
docs: $(BUILD)/nesy
	@{ sed '/^<!-- Below this line/q' $(KEY_PAGE) && $< keys --format markdown; } >$(BUILD)/keys.md
	@cp $(BUILD)/keys.md $(KEY_PAGE)
