"""itk-elastix's default translation, affine and B-spline of argv[2] to argv[1].

Prints its seconds, files and imports aside.
"""

import sys
import time

import itk

fixed, moving = (itk.imread(path, itk.F) for path in sys.argv[1:3])
registration = itk.ElastixRegistrationMethod.New(fixed, moving)
registration.SetLogToConsole(False)
start = time.perf_counter()
registration.UpdateLargestPossibleRegion()
print(time.perf_counter() - start)
