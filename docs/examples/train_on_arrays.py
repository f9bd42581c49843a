import numpy as np

import nesy

rng = np.random.default_rng(0)
digits = rng.integers(0, 4, (1000, 2))  # nesy sees only their sums
pictures = (rng.random((4, 12, 12))[digits] + rng.random((1000, 2, 12, 12))) / 2
task = {"knowledge": {"concepts": {"digit": 4}, "label": "digit[0] + digit[1]"}}
run = nesy.train(task, out="run", data=(pictures, digits.sum(axis=1)))
predicted = run.predict(pictures[:, 0])["digit"].argmax(axis=1)
print(run.verdict, (predicted == digits[:, 0]).mean())
