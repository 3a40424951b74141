"""Your data: from an uploaded file to a model of that city."""

import streamlit as st

from trajforge.dashboard import charts, colours, ground, maps, state, your_data_desk, your_data_upload
from trajforge.dashboard.guard import guarded, plain
from trajforge.dashboard.training_run import Run, Status
from trajforge.dashboard.your_data_desk import Desk
from trajforge.scores.wording import NO_AUDIT, audit_sentence, verdict_sentence

MINUTES = (0.5, 1, 2, 5, 10, 20, 30, 60, 120)
PUBLIC_MINUTES = 10
CURVE_COLOURS = [colours.FORGED, colours.PURPLE, colours.GREEN, colours.GREY]


def show() -> None:
    desk = your_data_desk.mine()
    if desk is None:
        where = "They are sent to this server." if state.settings().public else "They stay on this computer."
        st.markdown(f"Learn your own city from its GPS trips. {where}")
        your_data_upload.show()
        return
    if desk.run and desk.run.succeeded and not desk.adopted:
        state.adopt(desk.run.model(), desk.trips, desk.name)
        desk.adopted = True
        st.rerun()
    left, right = st.columns([3, 2], gap="medium")
    with right:
        status = desk.run.status() if desk.run else None
        if desk.run and desk.adopted:
            _trained(desk, desk.run)
        elif desk.run and status and not status.error:
            _training(desk, desk.run, status.previews)
        else:
            _offer(desk, status)
        _report(desk)
    with left:
        _map(desk, status)


def _map(desk: Desk, status: Status | None) -> None:
    layers = [maps.lines(desk.shown, colours.REAL, "Yours", timezone=desk.overview.timezone)]
    whose = "Your" if desk.shown is desk.trips else f"{len(desk.shown):,} of your"
    panels = [maps.Panel(layers, f"{whose} {len(desk.trips):,} trips")]
    if desk.run and status and (forged := desk.run.preview()):
        moment = "by the finished model" if desk.adopted else "by the model so far"
        panels.append(maps.Panel([maps.lines(forged, colours.FORGED, "Forged")], f"Forged {moment}"))
    maps.draw(panels, key="your_map", bounds=ground.bounds_of(desk.shown.lonlat), spare_px=150, credit="")


def _offer(desk: Desk, failed: Status | None) -> None:
    if failed:
        st.error(plain(failed.error))
    settings = state.settings()
    if not settings.allow_training:
        st.info("Training is off on this server. Its owner can turn it on with `--allow-training`.")
        return
    minutes = st.select_slider(
        "Minutes of training",
        [each for each in MINUTES if each <= PUBLIC_MINUTES or not settings.public],
        10,
        help="Half a minute gives a rough model. You can use the other pages meanwhile, or reload.",
    )
    if st.button("Train", type="primary", icon=":material/model_training:", width="stretch"):
        with guarded():
            your_data_desk.start_training(desk, minutes)
            st.rerun()


@st.fragment(run_every=1)
def _training(desk: Desk, run: Run, previews_shown: int) -> None:
    status = run.status()
    if not run.running or status.previews != previews_shown:
        st.rerun()
    st.progress(
        min(status.share, 1.0), f"{plain(status.stage[:1].upper() + status.stage[1:])} · {status.share:.0%}"
    )
    _loss_curve(status)
    if st.button("Cancel", width="stretch"):
        desk.discard_run()
        st.rerun()


def _loss_curve(status: Status) -> None:
    curves = [
        {
            "type": "scatter",
            "name": stage,
            "x": [x for x, _ in points],
            "y": [y for _, y in points],
            "mode": "lines",
        }
        for stage, points in status.losses.items()
    ]
    layout = {"xaxis_title": "Minutes", "yaxis_title": "Loss", "showlegend": True, "colorway": CURVE_COLOURS}
    if curves:
        charts.show({"data": curves, "layout": layout}, height=210, key="loss")


def _trained(desk: Desk, run: Run) -> None:
    model = state.recall("your_model", run, run.model)
    card = model.scorecards[model.methods[0]]
    st.success(f"**{plain(desk.name)}** is trained, and is now a city in the sidebar of every page.")
    st.markdown(verdict_sentence(card))
    if card.leakage and card.leakage.passed:
        st.caption(audit_sentence(card.leakage))
    else:
        st.warning(audit_sentence(card.leakage) if card.leakage else NO_AUDIT)
    st.download_button(
        "Download the model",
        run.zipped_model,
        "my-city.zip",
        "application/zip",
        help="It holds none of your trips. Unzip it, and open it with `--model my-city`.",
        on_click="ignore",
        type="primary",
        icon=":material/download:",
        width="stretch",
    )


def _report(desk: Desk) -> None:
    with st.expander("What was read", expanded=desk.run is None):
        rows = {label: plain(text).replace("\n", "  \n") for label, text in desk.overview.rows()}
        st.table(rows, border="horizontal")
    if desk.training:
        return
    if not desk.adopted:
        st.button("Use another file", on_click=your_data_desk.clear, type="tertiary", icon=":material/undo:")
        return
    with st.popover("Start again", type="tertiary", icon=":material/undo:"):
        st.caption("Download this model first if you want to keep it.")
        st.button("Train again", on_click=desk.discard_run)
        st.button("Use another file", on_click=your_data_desk.clear)
