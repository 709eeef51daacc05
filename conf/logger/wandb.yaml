# Offline if there is no API key. Other keys go to wandb.init.
_target_: mslight.report.dashboards.Wandb
project: mslight
entity: null
name: null
group: null # by default, one per sweep
offline: false
