"""Everything that one worker owns for as long as it runs, and who is handed what."""

from trodden.access.keys import Keys
from trodden.access.sessions import Sessions
from trodden.advice.adviser import Adviser
from trodden.alerts.keeper import AlertKeeper
from trodden.alerts.webhooks import Sender
from trodden.config import Config
from trodden.domain.decision import Signer
from trodden.evaluation.giving_up import Backtests
from trodden.evaluation.jobs import Evaluations
from trodden.evaluation.saved import SavedEvaluations
from trodden.http.large_bodies import LargeBodies
from trodden.imports.export import Exporter
from trodden.imports.traces.counting import TraceCounter
from trodden.links.graph import LinkGraphs
from trodden.outcomes.context_keys import ContextKeys
from trodden.outcomes.corrections import Corrections
from trodden.outcomes.intake import Intake
from trodden.plans.serving import Planner
from trodden.recommend.lock_review import LockReviewer
from trodden.recommend.recommender import Recommender
from trodden.retention.erasing import Eraser
from trodden.retention.trimming import Trimmer
from trodden.runs.changes import RunKeeper
from trodden.runs.guide import Guide
from trodden.runtime.executor import Executor
from trodden.runtime.global_state import GlobalState
from trodden.runtime.linked_tasks import LinkedTasks
from trodden.runtime.metrics import Metrics
from trodden.runtime.notifications import Notifications
from trodden.runtime.suggestions import Suggestions
from trodden.runtime.task_cache import TaskCache
from trodden.runtime.writer import Writer
from trodden.steering.steering import Steering
from trodden.storage.database import Database
from trodden.storage.global_version import signing_secret
from trodden.storage.keys import seed_admin_key
from trodden.tasks.changes import TaskEditor
from trodden.tasks.configuring import Configurer
from trodden.tasks.overview import Overview
from trodden.text.reader import TextReader


class Service:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.database = database = Database(config.database_url)
        if config.admin_key is not None:
            database.write_now(seed_admin_key, config.admin_key)
        self.signer = signer = Signer(database.read_now(signing_secret))

        # Named after the database, so that several services can share one Redis.
        self.notifications = Notifications(config.redis_url, signer.sign("channel", b"").hex())
        self.executor = executor = Executor()
        self.shared = shared = GlobalState(database, self.notifications)
        self.tasks = tasks = TaskCache(database, executor, self.notifications, config)
        self.linked = linked = LinkedTasks(tasks, database)
        self.writer = Writer(database, executor, tasks.committed, config.max_queued_outcomes)
        self.suggestions = suggestions = Suggestions(database)
        self.metrics = Metrics(self._gauges)
        self.texts = texts = TextReader(database, tasks, executor, config.embedder)

        self.keys = Keys(database, shared)
        self.sessions = Sessions(database, shared, self.keys)
        self.editor, self.overview = TaskEditor(database, tasks, executor), Overview(database, tasks)
        self.configurer = Configurer(database, tasks, shared, executor)
        self.steering = Steering(database, tasks, shared, suggestions)
        self.link_graphs = LinkGraphs(database, tasks, linked)
        self.recommender = Recommender(
            database, tasks, linked, shared, suggestions, texts, signer, self.metrics
        )
        self.adviser = Adviser(database, tasks, shared, texts)
        self.lock_reviewer = LockReviewer(linked, self.recommender)
        context_keys = ContextKeys(database, tasks)
        self.corrections = Corrections(database, tasks, shared, context_keys, texts)
        self.intake = Intake(
            self.writer,
            executor,
            shared,
            context_keys,
            texts,
            signer,
            self.metrics,
            self.steering.consider_auto_lock,
        )

        self.run_keeper = RunKeeper(database, self.intake)
        self.guide = Guide(
            database, tasks, shared, context_keys, signer, self.recommender, self.adviser, self.run_keeper
        )
        self.traces = TraceCounter(database, self.intake, self.corrections, signer, config)
        self.eraser = Eraser(database, tasks, signer)
        self.traces.on_counted = self.eraser.erase_late_spans
        self.trimmer = Trimmer(database, tasks, executor, config.retain_days)
        self.large_bodies = LargeBodies()
        self.exporter = Exporter(database, shared)
        self.planner = Planner(database, tasks, linked, shared, executor)
        self.evaluations = Evaluations(database, suggestions)
        self.backtests = Backtests(executor)
        self.saved_evaluations = SavedEvaluations(database, self.evaluations)
        urls = dict.fromkeys(map(str, config.alert_webhooks))
        self.webhooks = [Sender(database, url, config.alert_secret) for url in urls]
        self.alerts = AlertKeeper(
            database, tasks, shared, suggestions, [each.target for each in self.webhooks]
        )

    @property
    def parts(self) -> dict[type, object]:
        """By class, for `provide`."""
        return {type(part): part for part in vars(self).values()}

    def _gauges(self) -> dict[str, float]:
        return {
            "workers": 1,
            "tasks_in_memory": len(self.tasks.tasks),
            "queued_outcomes": self.writer.queued,
            "workers_without_database": self.database.away,
            "workers_without_redis": self.notifications.connected is False,
        }
