from airflow.sdk import DAG, get_parsing_context, task
from work import refill, steps_of

# Every task reads this file again, and needs only its own DAG.
wanted = get_parsing_context().dag_id

for shape in [wanted] if wanted else ["chain", "wide", "uneven"]:
    with DAG(shape, schedule=None):
        tasks = {}
        for step in steps_of(shape):
            tasks[step["table"]] = task(refill, task_id=step["table"], do_xcom_push=False)(step)
            if step["upstream"]:
                tasks[step["upstream"]] >> tasks[step["table"]]
