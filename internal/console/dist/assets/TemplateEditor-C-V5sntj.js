import{$t as e,Dt as t,Et as u,In as E,L,Rt as a,S,Tt as s,U as c,Wt as l,_,_r as d,bt as f,ct as b,dt as m,h,mt as g,n,p,pr as y,v,xt as x,zt as o}from"./index-B0IAXUfc.js";import{t as C}from"./Bench-24mXbtLJ.js";import{t as w}from"./source-ibX0ai2v.js";import{n as T,r,t as D}from"./usePreview-DkZSt-Fx.js";import{t as O}from"./values-DOVAc4kZ.js";import{t as k}from"./Review-Dgg76fFi.js";import{t as A}from"./SaveBar-B4Gz4KUh.js";var j=d(y(),1),M=`apiVersion: slipway.dev/v1
kind: Template
metadata:
  name: starter
spec:
  version: 1
  comment: A namespace for one team, with a quota
  parameters:
    - key: team
      type: string
      title: Team
      description: Also the name of the **namespace**.
      span: 2
      default: shop
    - key: pods
      type: number
      title: Most pods
      span: 2
      min: 1
      default: 20
  groups:
    - name: team
      body: |
        apiVersion: v1
        kind: Namespace
        metadata:
          name: {{ .team }}
        ---
        apiVersion: v1
        kind: ResourceQuota
        metadata:
          name: team
          namespace: {{ .team }}
        spec:
          hard:
            pods: {{ .pods | quote }}
`,N=E();function P(){let{name:e,version:u}=t({from:`/edit/template`}),[E,L]=[b(`template`,e,M,Number(u??0)),m()],a=1+Math.max(0,...(L.data??[]).filter(({metadata:t})=>t.name===e).map(({spec:e})=>e.version)),S=e?`template ${e} from ${new w(E.data??``).textAt([`spec`,`version`])}`:`template`,l=c(`publish`);return N.jsx(h,{title:e?`New version of ${e}`:`New template`,under:e?N.jsx(s,{to:`/templates/$name`,params:{name:e},children:e}):N.jsx(s,{to:`/templates`,children:`Templates`}),children:l?N.jsx(v,{query:L,children:t=>N.jsx(v,{query:E,children:u=>N.jsx(F,{id:S,initial:e?new w(u).with([`spec`,`version`],String(a)).with([`spec`,`comment`],``).text:u,templates:t},S)})}):N.jsx(_,{children:`Writing a template takes the role author.`})})}function F({id:t,initial:E,templates:L}){let S=n(t),s=S.value??E,[c,_]=j.useState({}),[d,b]=j.useState({}),[m,h]=j.useState(),[y,o]=j.useState(),M=u(),P=T({text:s,values:O(c,m),searches:d},async({text:e,values:t,searches:u},E)=>{let L={apiVersion:`slipway.dev/v1`,kind:`Cluster`,metadata:{name:`sample`},spec:{template:{name:`draft`,version:1},values:t}};return x(g.POST(`/v1/previews/cluster`,{signal:E,body:{cluster:L,searches:u,draft:await f(e)}}))}),F=P.data?.entries??void 0;F&&F!==m&&h(F);let i=new w(s).textAt([`metadata`,`name`]),R=L.some(({metadata:e,status:t})=>e.name===i&&t.clusters>0),z=e=>()=>void f(s).then(t=>o({file:t,publish:e}));return N.jsxs(N.Fragment,{children:[N.jsxs(`div`,{className:`split`,children:[N.jsx(C,{text:s,onChange:S.set,schema:`parameters`,heads:[{label:`Name`,path:[`metadata`,`name`],span:1},{label:`Version`,path:[`spec`,`version`],span:1},{label:`What this version changes`,path:[`spec`,`comment`],span:2}],preview:P.data}),N.jsx(p,{title:`Preview`,children:N.jsx(v,{query:P,children:t=>N.jsxs(a,{defaultValue:`form`,children:[N.jsxs(a.List,{mb:`md`,children:[N.jsx(a.Tab,{value:`form`,children:`Form`}),N.jsx(a.Tab,{value:`manifests`,children:`Manifests`})]}),N.jsxs(a.Panel,{value:`form`,children:[!t.entries?.length&&N.jsx(e,{c:`dimmed`,children:`There are no fields to show.`}),N.jsx(r,{entries:t.entries??[],values:c,errors:D(t),onChange:({key:e},t)=>_({...c,[e]:t}),onSearch:(e,t)=>b({...d,[e]:t})})]}),N.jsx(a.Panel,{value:`manifests`,children:N.jsx(I,{preview:t})})]})})})]}),N.jsxs(A,{draft:S,children:[N.jsx(l,{variant:`filled`,onClick:z(!0),children:`Publish…`}),R&&N.jsx(l,{onClick:z(!1),children:`What would this draft do to the fleet?`})]}),y&&(y.publish?N.jsx(k,{title:`Publish ${i}`,verb:`Publish`,change:{files:[y.file]},onClose:()=>o(void 0),onStarted:S.discard,onReleased:()=>void M({to:`/templates/$name`,params:{name:i}})}):N.jsx(k,{title:`If all its clusters moved to this draft`,change:{files:[y.file],upgrade:{}},onClose:()=>o(void 0)}))]})}function I({preview:t}){return N.jsxs(o,{gap:`xs`,children:[N.jsx(e,{c:`dimmed`,children:t.sections?`For a cluster named sample, with the values in the form.`:`They appear once the template has a body, and neither it nor the form has an error.`}),N.jsx(S,{problems:t.problems?.map(e=>({...e,cluster:void 0}))}),t.sections?.map(({name:e,yaml:t})=>N.jsx(L,{label:e,text:`# ${e}
${t}`},e))]})}export{P as TemplateEditor};