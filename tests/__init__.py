from engine.compute.threads import use_one_blas_thread

use_one_blas_thread()
