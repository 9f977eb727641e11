"""Signing in and out."""

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from memstore.web.protection import logger
from memstore.web.rendering import render
from memstore.web.sessions import Sessions, cookie_name
from memstore.web.visit import Visit, own_path

MAX_BYTES = 16 * 1024


async def ask(request: Request) -> Response:
    return render("sign_in.html", back="/")


async def sign_in(request: Request) -> Response:
    sessions: Sessions = request.app.state.sessions
    form = await request.form(max_files=0)
    back = own_path(str(form.get("back", "/")))
    if (begun := sessions.begin(str(form.get("token", "")).strip())) is None:
        logger.warning("a sign-in with a wrong token")
        return render("sign_in.html", 403, back=back, problem="That is not a token of this server.")
    cookie, session = begun
    sessions.end(request)
    logger.info("%s signed in", session.name)
    response = RedirectResponse(back, 303)
    # Lax, so that a link in an alert opens the queue. No GET changes anything or shows a value.
    secure = request.headers["origin"].startswith("https:")
    response.set_cookie(cookie_name(request), cookie, httponly=True, samesite="lax", secure=secure)
    return response


def sign_out(visit: Visit) -> Response:
    visit.request.app.state.sessions.end(visit.request)
    response = RedirectResponse("/sign-in", 303)
    response.delete_cookie(cookie_name(visit.request), httponly=True)
    return response
