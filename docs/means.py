"""The largest shift of a slice's soft-tissue mean in a finished sweep: python docs/means.py OUT"""

import sys

from scipy import ndimage

from frequencyct.experiments import load

results = load(sys.argv[1], protocol="paper")
rows = results.rows.query("status == 'ok' and variant == ''")
shifts = []
for row in rows.itertuples():
    reference = results.reference(row)
    soft = ndimage.binary_erosion(abs(ndimage.gaussian_filter(reference, 1.5)) < 150, iterations=3)
    shifts.append(abs((results.image(row) - reference)[soft].mean()))
print(rows.assign(shift=shifts).pivot_table("shift", "dose", "method", "max").round(1))
