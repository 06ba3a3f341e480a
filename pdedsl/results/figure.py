"""A figure that shows in a notebook, although pyplot and its backend were never loaded."""

from io import BytesIO

from matplotlib import figure


class Figure(figure.Figure):
    def _repr_png_(self) -> bytes:
        self.savefig(picture := BytesIO(), format="png")
        return picture.getvalue()
