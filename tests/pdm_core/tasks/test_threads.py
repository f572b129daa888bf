import time
from concurrent.futures import ThreadPoolExecutor

from threadpoolctl import threadpool_info, threadpool_limits

from pdm_core.tasks.threads import on_all_cores


def test_overlapping_callers_get_their_answers_and_leave_blas_as_it_was():
    def slowly_double(value):
        time.sleep(0.02 * value)
        return 2 * value

    def caller(value):
        time.sleep(0.01 * value)
        return on_all_cores(slowly_double, [value, 0])

    with threadpool_limits(2), ThreadPoolExecutor(2) as pool:
        before = threadpool_info()
        assert list(pool.map(caller, [1, 2])) == [[2, 0], [4, 0]]
        assert threadpool_info() == before
