"""What can be asked, by name: where, with which parameters, and for which reply. `lookups.py` has the answers."""

from typing import Any, NamedTuple

from recsys_stream.http import shapes


class Question(NamedTuple):
    path: str
    query: type[shapes.NoQuery]
    result: Any
    method: str = "GET"


QUESTIONS = {
    "recommendations": Question("/v1/users/{user}/recommendations", shapes.ListQuery, shapes.Recommendations),
    "similar_users": Question("/v1/users/{user}/similar", shapes.LengthQuery, shapes.SimilarUsers),
    "explanation": Question("/v1/users/{user}/explanations/{item}", shapes.ExplanationQuery, shapes.Explanation),
    "usage": Question("/v1/users/{user}/usage", shapes.PlatformQuery, shapes.Usage),
    "timeline": Question("/v1/users/{user}/timeline", shapes.LengthQuery, shapes.Timeline),
    "export": Question("/v1/users/{user}/export", shapes.NoQuery, shapes.Export),
    "neighbors": Question("/v1/items/{item}/neighbors", shapes.NeighborsQuery, shapes.Neighbors),
    "item": Question("/v1/items/{item}", shapes.NoQuery, shapes.CatalogEntry),
    "trending": Question("/v1/trending", shapes.TrendingQuery, shapes.Trending),
    "report": Question("/v1/report", shapes.NoQuery, shapes.Report),
    "scenarios": Question("/v1/scenarios", shapes.NoQuery, shapes.Scenarios),
    "preview": Question("/v1/preview", shapes.Draft, shapes.Preview, "POST"),
    "basket_recommendations": Question("/v1/recommendations", shapes.Basket, shapes.Recommendations, "POST"),
}
