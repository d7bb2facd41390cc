"""Pause an app while the headset needs attention. Run `baseline-rt demo` first, then this.

Press "Loose electrode" in the dashboard to raise an alert, and again to clear it.
"""

from baseline_rt.client import Client

standing: set[int] = set()

with Client() as client:
    for alert in client.alerts():
        if alert.state == "raised":
            print(f"{alert.cause} at {', '.join(alert.channels)}: {alert.advice}")
        # Where alignment has made up for the change, a decoder that reads `aligned` can go on.
        if alert.state == "raised" and not alert.compensated:
            standing.add(alert.id)
        else:
            standing.discard(alert.id)
        print("paused" if standing else "running", flush=True)
