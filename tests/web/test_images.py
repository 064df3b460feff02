from dataclasses import replace

import pytest
from playwright.async_api import expect

from tests.files.making import image
from tests.support.hubs import FakeAgent
from tests.web.chatting import ask, chat, last_turn
from trunkline import File, ScriptedModel

pytestmark = pytest.mark.asyncio(loop_scope="session")

SVG = b"<svg xmlns='http://www.w3.org/2000/svg' width='9' height='9' onload='alert(1)'/>"


async def test_an_agents_raster_images_are_shown_and_other_files_are_only_offered(visit, accessible):
    shown = [
        image("PNG", (3000, 300)),
        image("JPEG"),
        image("GIF"),
        replace(image("WEBP"), name='"><b>.webp', media_type="application/octet-stream"),
    ]
    others = [File("a.svg", "image/svg+xml", SVG), File("b.png", "image/png", image().content[:12])]
    painter = FakeAgent("painter", ["Here.", *shown, *others])
    async with chat(visit, painter, model=ScriptedModel([])) as page:
        await ask(page, "@painter Draw")
        for _ in range(2):
            pictures = last_turn(page).locator("img")
            await expect(pictures).to_have_count(len(shown))
            for at, file in enumerate(shown):
                await expect(pictures.nth(at)).to_have_attribute("alt", file.name)
                await expect(pictures.nth(at)).to_have_js_property("naturalWidth", 40 if at else 3000)
            await expect(last_turn(page).locator("a.file")).to_have_count(len(shown) + len(others))
            assert (await pictures.first.bounding_box())["width"] <= (await last_turn(page).bounding_box())[
                "width"
            ]
            await accessible(page)
            await page.reload()
